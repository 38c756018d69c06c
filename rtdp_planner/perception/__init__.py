"""What the sensors see: still obstacles that the map lacks, and movers."""
