// Keeps the first page of Activity up to date.
const state = document.getElementById("live-state");
const pause = document.getElementById("live-pause");
const entries = document.getElementById("entries");
const FORBIDDEN = 4403;
const LEAST_MS_BETWEEN_FETCHES = 1000;
// Grades come from a worker, and are not announced.
const MOST_MS_BETWEEN_FETCHES = 20_000;

let connected = false;
let paused = false;
let stale = false;
let resting = false;

function show() {
  state.textContent = paused ? "Paused" : connected ? "Live" : "Reconnecting";
  state.classList.toggle("good", connected && !paused);
  pause.textContent = paused ? "Resume" : "Pause";
}

function refresh() {
  stale = true;
  if (resting || paused || !connected || document.hidden) return;
  stale = false;
  resting = true;
  entries.dispatchEvent(new Event("refresh"));
  setTimeout(() => {
    resting = false;
    if (stale) refresh();
  }, LEAST_MS_BETWEEN_FETCHES);
}

function connect() {
  const socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}/ws/activity`);
  socket.onmessage = refresh;
  socket.onopen = () => {
    connected = true;
    show();
    refresh();
  };
  socket.onclose = ({ code }) => {
    connected = false;
    show();
    if (code === FORBIDDEN) location.reload();
    else setTimeout(connect, 3000);
  };
}

if (state) {
  // A link that is replaced between the press and the release gets no click.
  entries.addEventListener("htmx:beforeSwap", (event) => {
    if (!entries.matches(":active")) return;
    event.preventDefault();
    refresh();
  });
  pause.addEventListener("click", () => {
    paused = !paused;
    show();
    refresh();
  });
  document.addEventListener("visibilitychange", refresh);
  setInterval(refresh, MOST_MS_BETWEEN_FETCHES);
  connect();
}
