"""What people send to the channel: operator actions, HTTP and MQTT."""
