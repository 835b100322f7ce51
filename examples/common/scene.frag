#version 450
#include "scene_body.glsl"
