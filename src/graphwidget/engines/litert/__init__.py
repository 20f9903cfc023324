"""The engine for TFLite files: LiteRT, in a child process."""
