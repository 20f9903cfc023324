"""A child process for an engine whose library could crash, or could not be cancelled."""
