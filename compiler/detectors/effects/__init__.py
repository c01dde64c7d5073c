"""What each program touches. See docs/effects.md."""
