"""From a source's rows to a store: gathering each object's, selecting, cleaning and accounting."""
