/* A camera that orbits a target and keeps its horizon level. `up` is a unit vector throughout. */
#pragma once

#include <stdbool.h>

typedef struct tp_pose {
    double position[3], target[3];
} tp_pose;

/* Unit vectors in the world. */
typedef struct tp_basis {
    double right[3], down[3], forward[3];
} tp_basis;

/* Whether its numbers are finite, and far enough apart to give a direction. */
bool tp_pose_is_valid(const tp_pose *pose);

/* Returns false if the vector has no direction. */
bool tp_normalise(double vector[3]);

double tp_pose_distance(const tp_pose *pose);
tp_basis tp_pose_basis(const tp_pose *pose, const double up[3]);

/* A level view of the target, in which +x is to the right wherever that is possible. */
tp_pose tp_pose_facing(const double target[3], const double up[3], double distance);

/* Turns about the target: anticlockwise as seen from above, and upwards. The angles are radians. */
void tp_pose_orbit(tp_pose *pose, const double up[3], double around, double upwards);

/* Adds a multiple of a vector to the position and to the target. */
void tp_pose_shift(tp_pose *pose, const double direction[3], double by);

void tp_pose_set_distance(tp_pose *pose, double distance);
