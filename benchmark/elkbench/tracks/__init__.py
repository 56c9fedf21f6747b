"""The tracks: each one's cells, what a method is shown, and how it is scored."""

from elkbench.runner.track import Track
from elkbench.tracks.detector.track import DetectorTrack
from elkbench.tracks.extractor.track import ExtractorTrack
from elkbench.tracks.probe.track import ProbeTrack

TRACKS: dict[str, Track] = {track.name: track for track in (ProbeTrack(), DetectorTrack(), ExtractorTrack())}
