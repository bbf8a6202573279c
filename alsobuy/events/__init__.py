"""Events and catalogue records: their columns, decoders and log readers."""
