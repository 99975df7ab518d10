"""Census downloads, and the populations of service areas built from them."""
