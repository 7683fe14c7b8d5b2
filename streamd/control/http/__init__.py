"""The two HTTP listeners. Each group of routes takes only the parts that it uses."""
