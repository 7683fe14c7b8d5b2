"""The music bed: a worker decodes and levels it, `MusicBed` reads it ahead, and `Mixer` lays it under the air."""
