"""The operations, in three groups: searching, serving and viewing."""
