"""Turns Blender's evaluated scene into the text of a tandem scene, and the files that it refers to."""
