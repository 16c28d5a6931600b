"""From sample events to a working config, and from a config to the reason why it finds nothing."""
