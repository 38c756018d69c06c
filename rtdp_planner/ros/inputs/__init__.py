"""What the node hears: each module converts messages and hands them to the navigator."""
