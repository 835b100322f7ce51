#include "feed/controls/pose.h"

#include <math.h>

static const double MAX_COORDINATE = 1e30, MAX_ELEVATION = M_PI / 2 - 1e-3;

static double dot(const double a[3], const double b[3])
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

static void cross(const double a[3], const double b[3], double product[3])
{
    for (int i = 0; i < 3; i++)
        product[i] = a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3];
}

bool tp_normalise(double vector[3])
{
    double length = sqrt(dot(vector, vector));
    for (int i = 0; i < 3; i++)
        vector[i] /= length;
    return isnormal(length);
}

double tp_pose_distance(const tp_pose *pose)
{
    const double *from = pose->position, *to = pose->target;
    return hypot(hypot(to[0] - from[0], to[1] - from[1]), to[2] - from[2]);
}

bool tp_pose_is_valid(const tp_pose *pose)
{
    for (int i = 0; i < 3; i++)
        if (!(fabs(pose->position[i]) < MAX_COORDINATE && fabs(pose->target[i]) < MAX_COORDINATE))
            return false;
    return tp_pose_distance(pose) > 1 / MAX_COORDINATE;
}

/* The level direction that is nearest to +x; or to +y, if x is the vertical. */
static void usual_right(const double up[3], double right[3])
{
    int axis = fabs(up[0]) > 0.99;
    for (int i = 0; i < 3; i++)
        right[i] = (i == axis) - up[axis] * up[i];
    tp_normalise(right);
}

tp_basis tp_pose_basis(const tp_pose *pose, const double up[3])
{
    tp_basis axes;
    for (int i = 0; i < 3; i++)
        axes.forward[i] = pose->target[i] - pose->position[i];
    tp_normalise(axes.forward);
    cross(axes.forward, up, axes.right);
    if (dot(axes.right, axes.right) < 1e-18) /* it looks straight up or down */
        usual_right(up, axes.right);
    tp_normalise(axes.right);
    cross(axes.forward, axes.right, axes.down);
    return axes;
}

tp_pose tp_pose_facing(const double target[3], const double up[3], double distance)
{
    tp_pose pose;
    double right[3], ahead[3];
    usual_right(up, right);
    cross(up, right, ahead);
    for (int i = 0; i < 3; i++) {
        pose.target[i] = target[i];
        pose.position[i] = target[i] - distance * ahead[i];
    }
    return pose;
}

void tp_pose_orbit(tp_pose *pose, const double up[3], double around, double upwards)
{
    tp_basis axes = tp_pose_basis(pose, up);
    double ahead[3], distance = tp_pose_distance(pose);
    cross(up, axes.right, ahead);
    double elevation = atan2(-dot(axes.forward, up), dot(axes.forward, ahead)) + upwards;
    elevation = fmin(fmax(elevation, -MAX_ELEVATION), MAX_ELEVATION);
    for (int i = 0; i < 3; i++) {
        double outwards = sin(around) * axes.right[i] - cos(around) * ahead[i];
        pose->position[i] = pose->target[i] + distance * (cos(elevation) * outwards + sin(elevation) * up[i]);
    }
}

void tp_pose_shift(tp_pose *pose, const double direction[3], double by)
{
    for (int i = 0; i < 3; i++) {
        pose->position[i] += by * direction[i];
        pose->target[i] += by * direction[i];
    }
}

void tp_pose_set_distance(tp_pose *pose, double distance)
{
    double factor = distance / tp_pose_distance(pose);
    for (int i = 0; i < 3; i++)
        pose->position[i] = pose->target[i] + factor * (pose->position[i] - pose->target[i]);
}
