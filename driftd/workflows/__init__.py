"""A short module for each verb. They put steps in order and hold no rules."""
