"""The fixed parts of a generated job, which has a copy of each part that it needs, less the imports from each other."""
