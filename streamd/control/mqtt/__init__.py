"""MQTT. `client` is imported only by a channel that has a broker."""
