"""SESSIONIZE: shopper rows in RocksDB, and the journal of what changed them."""
