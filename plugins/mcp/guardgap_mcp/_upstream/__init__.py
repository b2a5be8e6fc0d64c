"""The side that faces the servers: reaching them, bridging the eras, and merging several."""
