"""Each benchmark measures streamd beside its peer in one run. Run them with `make bench`, on an idle machine."""
