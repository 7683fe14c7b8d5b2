"""The shows' files and timetable as core needs them, and the optional writer."""
