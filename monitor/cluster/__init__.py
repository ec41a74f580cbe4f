"""NATS JetStream as the log of samples, the journal, and the place where units are checkpointed."""
