"""When a metric changed, and where: the series of segments, and the windows in which they depart from their course."""
