"""Messages, bags, videos and files, to frames and back."""
