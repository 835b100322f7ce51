/* Two live tensors in Dear ImGui windows. The wheel zooms, a drag pans, and a tooltip gives exact values.
 * These are the widgets. panes.c has the calls to tensorpane, and docs/viewing/own-viewer.md walks through both. */
#include "gui.h"
#include "panes.h"

#include <algorithm>
#include <cmath>

constexpr float HISTOGRAM_HEIGHT = 48, ZOOM_A_NOTCH = 1.25f;

/* A view shader: how steeply the first channel changes. */
constexpr char SLOPE_SHADER[] = R"(
vec4 shade(ivec2 at)
{
    vec2 slope = vec2(value(at + ivec2(1, 0)).r, value(at + ivec2(0, 1)).r) - value(at).r;
    return colormap(8.0 * length(slope) / (range.y - range.x));
})";

static void choose_colors(tp_look &look)
{
    ImGui::SetNextItemWidth(100);
    if (ImGui::BeginCombo("##colour map", pane_colormap_name(look.colormap), ImGuiComboFlags_HeightLarge)) {
        for (int i = TP_COLORMAP_VIRIDIS; pane_colormap_name(i); i++)
            if (ImGui::Selectable(pane_colormap_name(i), i == look.colormap))
                look.colormap = (tp_colormap)i;
        ImGui::EndCombo();
    }
    ImGui::SameLine();
    if (bool slope = look.shader; ImGui::Checkbox("slope", &slope))
        look.shader = slope ? SLOPE_SHADER : nullptr;
    ImGui::SameLine();
    if (ImGui::Button("fit"))
        look.zoom = 0;
}

/* The sliders follow the range that was read back, until one of them is moved. */
static void choose_range(pane &shown, double least, double most)
{
    tp_look &look = shown.look;
    if (!(look.flags & TP_LOOK_RANGE)) {
        look.vmin = shown.info.vmin;
        look.vmax = shown.info.vmax;
    }
    ImGui::CheckboxFlags("fixed", &look.flags, TP_LOOK_RANGE);
    ImGui::SameLine();
    double ends[2] = {look.vmin, look.vmax};
    ImGui::SetNextItemWidth(-FLT_MIN);
    if (ImGui::SliderScalarN("##range", ImGuiDataType_Double, ends, 2, &least, &most, "%.2f",
                             ImGuiSliderFlags_AlwaysClamp)) {
        look.flags |= TP_LOOK_RANGE;
        look.vmin = std::min(ends[0], look.vmax);
        look.vmax = std::max(ends[1], look.vmin);
    }
}

/* One channel's bars take the colour map, and three channels stand side by side. */
static void draw_histogram(const tp_canvas_info &info)
{
    ImVec2 corner = ImGui::GetCursorScreenPos(), size(ImGui::GetContentRegionAvail().x, HISTOGRAM_HEIGHT);
    ImGui::Dummy(size);
    uint32_t channels = std::min(info.channels, 3u);
    float step = size.x / (float)(std::max(channels, 1u) * TP_HISTOGRAM_BINS), bottom = corner.y + size.y;
    for (uint32_t c = 0; c < channels; c++) {
        const uint32_t *counts = info.histogram[c];
        float tallest = (float)std::max(*std::max_element(counts, counts + TP_HISTOGRAM_BINS), 1u);
        for (uint32_t bin = 0; bin < TP_HISTOGRAM_BINS; bin++) {
            uint32_t rgb = channels > 1  ? 0x505050 | 0xff0000 >> 8 * c
                           : info.colors ? info.colors[(2 * bin + 1) * 128 / TP_HISTOGRAM_BINS]
                                         : 0xc0c0c0;
            float left = corner.x + step * (float)(c * TP_HISTOGRAM_BINS + bin);
            ImGui::GetWindowDrawList()->AddRectFilled({left, bottom - size.y * (float)counts[bin] / tallest},
                                                      {left + step, bottom},
                                                      IM_COL32(rgb >> 16, rgb >> 8 & 255, rgb & 255, 255));
        }
    }
}

/* The canvas counts in pixels, and ImGui in points, which may be larger. */
static void follow_mouse(pane &shown, ImVec2 corner, float scale)
{
    const ImGuiIO &io = ImGui::GetIO();
    bool hovered = ImGui::IsItemHovered() && ImGui::IsMousePosValid();
    shown.look.flags &= ~TP_LOOK_READ_CURSOR;
    if (hovered) {
        shown.look.flags |= TP_LOOK_READ_CURSOR;
        shown.look.cursor_x = (io.MousePos.x - corner.x) * scale;
        shown.look.cursor_y = (io.MousePos.y - corner.y) * scale;
    }
    if (hovered && io.MouseWheel != 0)
        pane_navigate(&shown, std::pow(ZOOM_A_NOTCH, io.MouseWheel), 0, 0);
    if (ImGui::IsItemActive() && !ImGui::IsItemActivated() && (io.MouseDelta.x != 0 || io.MouseDelta.y != 0))
        pane_navigate(&shown, 1, io.MouseDelta.x * scale, io.MouseDelta.y * scale);
}

/* Fills the rest of the window. */
static void draw_picture(Gui &gui, host &vk, pane &shown)
{
    ImVec2 corner = ImGui::GetCursorScreenPos(), room = ImGui::GetContentRegionAvail();
    ImVec2 size(std::max(room.x, 1.0f), std::max(room.y, 1.0f)), end(corner.x + size.x, corner.y + size.y);
    float scale = std::max(ImGui::GetIO().DisplayFramebufferScale.x, 1.0f);
    ImGui::InvisibleButton("picture", size);
    follow_mouse(shown, corner, scale);
    pane_paint(&shown, &vk, {(uint32_t)(size.x * scale), (uint32_t)(size.y * scale)});

    ImDrawList *list = ImGui::GetWindowDrawList();
    list->PushClipRect(corner, end, true);
    list->AddImage(gui.texture(shown.texture), corner, end, {0, 0}, {shown.u, shown.v});
    for (uint32_t i = 0; i < shown.label_count; i++) {
        const tp_label &label = shown.labels[i];
        ImVec2 at(corner.x + (float)label.x / scale, corner.y + (float)label.y / scale);
        ImVec2 extent = ImGui::CalcTextSize(label.text);
        list->AddRectFilled(at, {at.x + extent.x + 4, at.y + extent.y}, IM_COL32_BLACK);
        list->AddText({at.x + 2, at.y}, IM_COL32_WHITE, label.text);
    }
    list->AddText(corner, IM_COL32_WHITE, shown.info.problem);
    list->PopClipRect();
    if (shown.look.flags & TP_LOOK_READ_CURSOR && *shown.info.readout)
        ImGui::SetTooltip("%s", shown.info.readout);
}

/* Starts a window in one half of the screen. It never folds away, as each frame of its ring must be painted. */
static void begin_window(const char *title, int half)
{
    ImVec2 whole = ImGui::GetIO().DisplaySize, size(std::floor(whole.x / 2), whole.y);
    ImGui::SetNextWindowPos({size.x * (float)half, 0}, ImGuiCond_Once);
    ImGui::SetNextWindowSize(size, ImGuiCond_Once);
    ImGui::Begin(title, nullptr,
                 ImGuiWindowFlags_NoCollapse | ImGuiWindowFlags_NoScrollbar | ImGuiWindowFlags_NoScrollWithMouse);
}

static void run(screen &output, panes &both)
{
    Gui gui(output);
    bool paused = false;
    for (int step = 0; screen_running(&output); step += !paused) {
        panes_step(&both, step);
        gui.begin_frame();

        begin_window("ripples", 0);
        choose_colors(both.ripples.look);
        ImGui::SameLine();
        ImGui::CheckboxFlags("no boxes", &both.ripples.look.flags, TP_LOOK_NO_LAYERS);
        ImGui::SameLine();
        ImGui::Checkbox("pause", &paused);
        choose_range(both.ripples, -2, 2);
        draw_histogram(both.ripples.info);
        draw_picture(gui, output.vk, both.ripples);
        ImGui::End();

        begin_window("plaid", 1);
        choose_colors(both.plaid.look);
        ImGui::SameLine();
        ImGui::SetNextItemWidth(100);
        if (int channel = (int)both.plaid.look.channel;
            ImGui::Combo("##channel", &channel, "colour\0red\0green\0blue\0"))
            both.plaid.look.channel = (uint32_t)channel;
        choose_range(both.plaid, 0, 255);
        draw_histogram(both.plaid.info);
        draw_picture(gui, output.vk, both.plaid);
        ImGui::End();

        gui.end_frame();
    }
}

int main(int argc, char **argv)
{
    flags options = {.width = 960, .height = 480};
    flags_parse(&options, argc, argv);
    screen output;
    screen_init(&output, &options, "tensors in Dear ImGui");
    panes both;
    panes_init(&both, &output.vk);
    run(output, both);
    flags_save(&options, "heights", &both.heights);
    panes_finish(&both);
    screen_finish(&output);
    return 0;
}
