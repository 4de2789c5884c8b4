"""The main job, composed from the other layers."""
