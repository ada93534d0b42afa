"""Translates Blender's shader node trees into expressions, which become tandem's shader graphs."""
