"""Workers on NATS JetStream: their source, store, clock and shards."""
