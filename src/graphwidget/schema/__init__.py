"""Message classes, and the catalogue of op signatures."""

from google.protobuf.message import DecodeError

PARSE_ERRORS = (DecodeError, UnicodeDecodeError)
"""What parsing malformed bytes raises. The second comes from protobuf's pure-Python implementation."""
