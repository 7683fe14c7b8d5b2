"""The outputs. Each takes committed GOPs from the feed and paces itself."""
