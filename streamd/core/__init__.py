"""The decisions. Objects here take events and the time, do no I/O, and import no sibling package."""
