// The page draws the patches that the server sends, and sends back the keys and the mouse. It paints nothing itself.
// Every URL is relative, so it works behind a proxy with a path prefix. docs/internals/browser-protocol.md has the protocol.

const MAX_SIDE = 8192, MAX_PIXELS = 4096 * 4096;
const TIMEOUT_MS = 15000, DOWNLOAD_MS = 3600000, MESSAGE_MS = 6000;
const RESIZE_MS = 80, FIRST_RETRY_MS = 250, LAST_RETRY_MS = 2000;
const LINES_IN_A_REQUEST = 100;
const FORBIDDEN = 403, CONFLICT = 409, GONE = 410;

const canvas = document.querySelector("canvas"), notice = document.querySelector("#notice");
const saving = document.querySelector("#saving");
const context = canvas.getContext("2d", {alpha: false});
const token = new URLSearchParams(location.search).get("key");
const view = crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);

const sleep = milliseconds => new Promise(resolve => setTimeout(resolve, milliseconds));

// Requests ------------------------------------------------------------------------------------------------------------

// An answer from the server that is no success. A proxy's error page is an ordinary failure.
class Refusal extends Error {
    constructor(status, text) {
        super(text);
        this.status = status;
    }
}

// Resolves to the whole reply, as {headers, body}. It fails after `timeout`, since a dead link may never say so.
async function call(method, name, query = {}, {signal, timeout = TIMEOUT_MS, ...options} = {}) {
    const aborter = new AbortController(), abort = () => aborter.abort(), timer = setTimeout(abort, timeout);
    signal?.addEventListener("abort", abort);
    try {
        const response = await fetch(`${name}?${new URLSearchParams({view, ...query})}`,
                                     {method, headers: {"X-Tensorpane-Key": token}, signal: aborter.signal, ...options});
        if (response.ok)
            return {headers: response.headers, body: new Blob([await response.arrayBuffer()])};
        if (response.headers.get("Content-Type")?.startsWith("text/plain"))
            throw new Refusal(response.status, await response.text());
        throw new Error(`status ${response.status}`);
    } finally {
        clearTimeout(timer);
        signal?.removeEventListener("abort", abort);
    }
}

const closeView = () => call("POST", "close", {}, {keepalive: true}).catch(() => {});
addEventListener("pagehide", closeView);

// Visibility ----------------------------------------------------------------------------------------------------------

// A hidden tab asks for nothing. Nor does a notebook's output that is scrolled out of sight.
let inViewport = true, onVisibilityChange = () => {};
const isVisible = () => !document.hidden && inViewport && innerWidth > 0 && innerHeight > 0;

async function untilVisible() {
    while (!isVisible())
        await new Promise(resolve => onVisibilityChange = resolve);
}

document.addEventListener("visibilitychange", () => onVisibilityChange());
addEventListener("resize", () => onVisibilityChange());
new IntersectionObserver(entries => {
    inViewport = entries.at(-1).isIntersecting;
    onVisibilityChange();
}).observe(document.body);

// Pictures ------------------------------------------------------------------------------------------------------------

// The tab's size in device pixels. A tab beyond the server's limits gets fewer, and stretches them.
function measure() {
    const ratio = Math.min(devicePixelRatio, MAX_SIDE / Math.max(innerWidth, innerHeight),
                           Math.sqrt(MAX_PIXELS / (innerWidth * innerHeight)));
    const pixels = length => Math.max(1, Math.floor(length * ratio));
    return {width: pixels(innerWidth), height: pixels(innerHeight), ratio};
}

const sameSize = (a, b) => a.width === b.width && a.height === b.height && a.ratio === b.ratio;
let canvasSize = {ratio: 1};

// Resolves to {bitmap, top, rows}, or to null if nothing has changed.
async function fetchPatch(number, drawn, signal) {
    const {headers, body} = await call("GET", "patch", {number, drawn}, {signal});
    if (!body.size)
        return null;
    const [top, rows] = headers.get("X-Tensorpane-Rows").split(" ").map(Number);
    return {top, rows, bitmap: await createImageBitmap(body, {colorSpaceConversion: "none"})};
}

// Resizing clears the canvas, so that waits for the first patch of the new size.
function draw({bitmap, top, rows}, size) {
    if (!sameSize(canvasSize, size)) {
        canvasSize = size;
        Object.assign(canvas, {width: size.width, height: size.height});
        Object.assign(canvas.style, {width: `${size.width / size.ratio}px`, height: `${size.height / size.ratio}px`});
    }
    context.drawImage(bitmap, 0, top, size.width, rows);
    bitmap.close();
}

// Opens the view at the tab's size, and draws its patches in order until that size changes. The request for a patch
// acknowledges the one just drawn. Two are in flight while the picture moves. At rest there is one, since a browser
// has only six connections for all of a server's tabs.
async function follow(signal, onPatch) {
    const size = measure(), scale = Math.min(Math.max(size.ratio, 0.25), 8), inFlight = [];
    const opened = await call("POST", "open", {width: size.width, height: size.height, scale}, {signal});
    let next = Number(await opened.body.text()), drawn = next - 1, moving = false;
    while (!signal.aborted && (!isVisible() || sameSize(size, measure()))) {
        while (isVisible() && inFlight.length < (moving ? 2 : 1)) {
            inFlight.push(fetchPatch(next++, drawn, signal));
            inFlight.at(-1).catch(() => {}); // it is awaited below, unless the one before it fails
        }
        if (!inFlight.length) {
            await untilVisible();
            drawn = 0; // the server would take a late acknowledgement for a slow link
            continue;
        }
        const patch = await inFlight.shift();
        if (patch) {
            draw(patch, size);
            onPatch();
        }
        moving = patch !== null;
        drawn = next - 1 - inFlight.length;
    }
}

let attempt = new AbortController(), resizeTimer;

addEventListener("resize", () => {
    clearTimeout(resizeTimer);
    resizeTimer = setTimeout(() => isVisible() && !sameSize(canvasSize, measure()) && attempt.abort(), RESIZE_MS);
});

function describe(error) {
    if (!(error instanceof Refusal))
        return "No connection: the link is down, or the job has ended. Trying again…";
    if (error.status === FORBIDDEN)
        return "The server on this port has another token now. Open the URL that it printed.";
    return error.status === CONFLICT ? notice.textContent : error.message;
}

// Follows the view until the server says that it has ended. The view keeps its zoom and look across attempts.
async function run() {
    let retryMs = 0;
    for (;;) {
        await untilVisible();
        attempt = new AbortController();
        try {
            await follow(attempt.signal, () => {
                notice.textContent = "";
                retryMs = 0;
            });
        } catch (error) {
            if (attempt.signal.aborted)
                continue;
            notice.textContent = describe(error);
            if (error.status === GONE)
                return;
            await sleep(retryMs);
            retryMs = Math.min(Math.max(2 * retryMs, FIRST_RETRY_MS), LAST_RETRY_MS);
        } finally {
            attempt.abort();
        }
    }
}

// Input ---------------------------------------------------------------------------------------------------------------

const KEYS = {Escape: 256, Enter: 257, Tab: 258, Backspace: 259, Delete: 261, ArrowRight: 262, ArrowLeft: 263, ArrowDown: 264, ArrowUp: 265,
              PageUp: 266, PageDown: 267, Home: 268, End: 269, F1: 290, Shift: 340};
const US_SIGNS = {Minus: "-", Equal: "=", BracketLeft: "[", BracketRight: "]", Comma: ",", Period: "."};
const PANE_KEYS = /^[-+=10FMRECLYA[\]{}\u0106-\u0109]$/; // that Alt confines to one pane; the last four are the arrows
const FLIGHT_KEYS = [87, 65, 83, 68, 262, 263, 264, 265]; // W, A, S, D and the arrows
const SHIFT = 1, CONTROL = 2, ALT = 4;
const BUTTONS = [1, 4, 2]; // the browser's left, middle and right, as tp_event has them
const WHEEL_UNITS_IN_A_NOTCH = [100, 3, 1]; // pixels, lines and pages
const PINCH_GAIN = 4;

const unsent = [];
let sending = false, inputLost = false, ended = false, heldButtons = 0, holdsControl = false;
const heldKeys = new Map(); // by event.code, since a key may type another character by the time that it is released

// One request at a time keeps events in order. Of the moves that wait for it only the last is sent, unless a button is
// held, since a brush needs the whole path. A reply names the file that the user has asked for, if any.
async function send(...words) {
    if (words[0] === "move" && unsent.at(-1)?.startsWith("move") && (!heldButtons || unsent.length >= LINES_IN_A_REQUEST))
        unsent.pop();
    if (!ended)
        unsent.push(words.join(" "));
    if (sending)
        return;
    sending = true;
    while (unsent.length) {
        try {
            const {body} = await call("POST", "input", {}, {body: unsent.splice(0, LINES_IN_A_REQUEST).join("\n")});
            if (body.size)
                (await body.text()).trim() === "run" ? downloadRun() : downloadScreenshot();
        } catch {
            inputLost = true;
            unsent.length = 0;
        }
    }
    sending = false;
}

const position = event => [event.clientX, event.clientY].map(length => (length * canvasSize.ratio).toFixed(2));
// Firefox on a Mac reports Option as AltGraph too.
const hasAltGraph = event => event.getModifierState("AltGraph") && !navigator.platform.startsWith("Mac");
const hasAlt = event => event.altKey && !hasAltGraph(event);
// A pinch comes as a wheel with ctrlKey set, though no key is held.
const hasControl = event => event.ctrlKey && (event.type !== "wheel" || holdsControl) && !hasAltGraph(event);
const modifiers = event => (event.shiftKey ? SHIFT : 0) | (hasControl(event) ? CONTROL : 0) | (hasAlt(event) ? ALT : 0);

// Shift and the right button still open the browser's menu.
canvas.addEventListener("contextmenu", event => event.shiftKey || event.preventDefault());

// A browser tells of a second button only by a move. Its mask of buttons is as tp_event has them.
function followButtons(event, held) {
    for (const button of BUTTONS.filter(each => (held ^ heldButtons) & each))
        send(held & button ? "down" : "up", ...position(event), button, modifiers(event));
    heldButtons = held;
}

canvas.addEventListener("pointerdown", event => {
    canvas.focus({preventScroll: true});
    if (!event.isPrimary || event.button > 2 || (event.button === 2 && event.shiftKey))
        return;
    canvas.setPointerCapture(event.pointerId);
    followButtons(event, BUTTONS[event.button]);
});

for (const type of ["pointerup", "pointercancel"])
    canvas.addEventListener(type, event => event.isPrimary && followButtons(event, 0));

canvas.addEventListener("pointermove", event => {
    if (!event.isPrimary)
        return;
    holdsControl = event.ctrlKey;
    if (heldButtons)
        followButtons(event, event.buttons & 7);
    if (inputLost && !heldButtons) { // a release may have been among the events that were lost
        inputLost = false;
        for (const button of BUTTONS)
            send("up", ...position(event), button);
        for (const key of FLIGHT_KEYS)
            send("release", key);
    }
    send("move", ...position(event), modifiers(event));
});

canvas.addEventListener("pointerleave", () => send("leave"));

canvas.addEventListener("wheel", event => {
    event.preventDefault();
    const notches = -event.deltaY / WHEEL_UNITS_IN_A_NOTCH[event.deltaMode], isPinch = event.ctrlKey && !holdsControl;
    send("scroll", ...position(event), (isPinch ? PINCH_GAIN * notches : notches).toFixed(3), modifiers(event));
}, {passive: false});

function download(contents, type, extension) {
    const stamp = new Date().toLocaleString("sv").replace(/[-:]/g, "").replace(" ", "-");
    const href = URL.createObjectURL(new Blob([contents], {type}));
    Object.assign(document.createElement("a"), {href, download: `tensorpane-${stamp}.${extension}`}).click();
    setTimeout(() => URL.revokeObjectURL(href), TIMEOUT_MS);
}

// The server has the exact picture, until it has ended. From then on the canvas has.
async function downloadScreenshot() {
    const png = await call("GET", "screenshot").then(reply => reply.body,
                                                     () => new Promise(resolve => canvas.toBlob(resolve)));
    download(png, "image/png", "png");
}

let isSaving = false, savingTimer;

// Only the server has the values.
async function downloadRun() {
    if (isSaving)
        return;
    isSaving = true;
    clearTimeout(savingTimer);
    saving.textContent = "Saving the run…";
    try {
        download((await call("GET", "run", {}, {timeout: DOWNLOAD_MS})).body, "application/octet-stream", "npz");
        saving.textContent = "";
    } catch (error) {
        saving.textContent = `Not saved. ${error instanceof Refusal ? error.message : "The server cannot be reached."}`;
        savingTimer = setTimeout(() => saving.textContent = "", MESSAGE_MS);
    }
    isSaving = false;
}

// The key as the window's controls would take it: the character typed, in upper case. The keypad's 0 and 1 need no
// Num Lock, and a key that types another script than Latin stands for what a US keyboard has in its place. So does one
// that a Mac's Option key has made into another character.
function keyOf(event) {
    const otherScript = /^[^\p{Script=Latin}\p{Script=Common}]/u.test(event.key) && !hasAltGraph(event);
    const byPosition = otherScript || /^Numpad[01]$/.test(event.code) ||
                       (hasAlt(event) && /^(Dead|[^ -~])$/u.test(event.key));
    const character = byPosition ? US_SIGNS[event.code] ?? event.code.replace(/^(Key|Digit|Numpad)/, "") : event.key;
    return /^[ -~]$/.test(character) ? character.toUpperCase().charCodeAt(0) : KEYS[event.key];
}

function isShortcut(event, key) {
    const altGr = event.ctrlKey && event.altKey && hasAltGraph(event); // as Windows may report it
    return event.metaKey || (event.ctrlKey && !altGr) || (hasAlt(event) && !PANE_KEYS.test(String.fromCharCode(key)));
}

addEventListener("keydown", event => {
    const key = keyOf(event);
    holdsControl = event.ctrlKey;
    if (key === "S".charCodeAt(0) && (event.ctrlKey || event.metaKey) && !event.altKey && !event.shiftKey) {
        event.preventDefault();
        if (!event.repeat)
            downloadRun();
    }
    if (!key || isShortcut(event, key) || (["Tab", "Enter"].includes(event.key) && event.shiftKey))
        return; // the browser's own, and Shift+Tab as the way out of a notebook's output
    event.preventDefault();
    if (key === "S".charCodeAt(0) && (ended || notice.textContent)) { // there is no server to say what it is for
        if (!event.repeat)
            downloadScreenshot();
        return;
    }
    if (!event.repeat)
        heldKeys.set(event.code, key);
    send(event.repeat ? "repeat" : "key", key, modifiers(event));
});

function release(code, held) {
    if (heldKeys.has(code))
        send("release", heldKeys.get(code), held);
    heldKeys.delete(code);
}

addEventListener("keyup", event => {
    holdsControl = event.ctrlKey;
    release(event.code, modifiers(event));
});
addEventListener("blur", () => [...heldKeys.keys()].forEach(code => release(code, 0)));

await run();
ended = true;
closeView();
