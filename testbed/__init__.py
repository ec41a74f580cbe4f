"""What tests and benchmarks share: simulated plants, real servers on loopback, and trials."""
