"""Photos, through a timm backbone."""
