"""The board as a static web site, which works from disk and needs no network."""
