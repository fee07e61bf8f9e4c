"""Installs what `./dev test install` has built, and uses it as a newcomer would."""
