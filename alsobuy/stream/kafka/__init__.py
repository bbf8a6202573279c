"""The Faust host: workers and a trainer that commit through Kafka. Start at `host.py`."""
