"""Scenes of coloured shapes, after Kuhnle and Copestake 2017 (ShapeWorld)."""
