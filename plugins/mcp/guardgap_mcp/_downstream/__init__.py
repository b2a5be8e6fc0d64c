"""The side that faces the clients: stdio, and HTTP on loopback."""
