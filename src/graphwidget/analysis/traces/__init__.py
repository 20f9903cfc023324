"""What can be read from the kept values of a run: figures by layer, and where two runs part."""
