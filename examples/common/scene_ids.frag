#version 450
#define WITH_IDS
#include "scene_body.glsl"
