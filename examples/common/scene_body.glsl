layout(location = 0) in vec3 place;
layout(location = 1) flat in vec3 colour;
layout(location = 2) flat in uint object;
layout(location = 0) out vec4 pixel;
#ifdef WITH_IDS
layout(location = 1) out uint id;
#endif

void main()
{
    bool dark = object == 1u && ((int(floor(place.x + 0.5)) ^ int(floor(place.z + 0.5))) & 1) == 0;
    pixel = vec4(dark ? 0.6 * colour : colour, 1);
#ifdef WITH_IDS
    id = object;
#endif
}
