"""The tracks: each one's cells, what a method is shown, and how it is scored."""

from elkbench.tracks.base import Track
from elkbench.tracks.detector import DetectorTrack
from elkbench.tracks.extractor import ExtractorTrack
from elkbench.tracks.probe import ProbeTrack

TRACKS: dict[str, Track] = {track.name: track for track in (ProbeTrack(), DetectorTrack(), ExtractorTrack())}
