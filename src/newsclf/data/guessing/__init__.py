"""What a table leaves unsaid: its header, its text and label columns, and the shape of its labels."""
