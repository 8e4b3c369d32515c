"""The queue alone: how fast it accepts, finishes and streams jobs, and what that costs."""
