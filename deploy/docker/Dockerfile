# From the repository's root: docker build -f deploy/docker/Dockerfile -t pcamon .
FROM python:3.12-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE* ./
COPY monitor monitor
RUN python -m venv /opt/pcamon && /opt/pcamon/bin/pip install --no-cache-dir '.[all]'

FROM python:3.12-slim
RUN useradd --uid 10001 --user-group --no-create-home pcamon \
    && install -d -o pcamon -g pcamon /var/lib/pcamon
COPY --from=build /opt/pcamon /opt/pcamon
ENV PATH=/opt/pcamon/bin:$PATH
# Compiled code is kept in the volume, since the root may be read-only.
ENV NUMBA_CACHE_DIR=/var/lib/pcamon/compiled
USER 10001:10001
VOLUME /var/lib/pcamon
EXPOSE 5555 5556 9464
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/readyz', timeout=15)"]
ENTRYPOINT ["pcamon"]
CMD ["run", "/etc/pcamon/pcamon.yaml", "--log-format", "json"]
