// Sends commands to the server, and shows why one was not taken.

import { byId, setText } from "./dom.js";

const NOTICE_MS = 6000;
let noticeTimer = 0;

export function notify(text) {
  setText("notice", text);
  byId("notice").hidden = false;
  // The flash shows that the same words have come again.
  byId("notice").animate({ opacity: [0, 1] }, 300);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (byId("notice").hidden = true), NOTICE_MS);
}

/** True if the server accepted the command. */
export async function post(name, body) {
  try {
    const headers = { "Content-Type": "application/json" };
    const response = await fetch(`api/${name}`, { method: "POST", headers, body: JSON.stringify(body) });
    if (!response.ok) notify((await response.json()).detail);
    return response.ok;
  } catch {
    notify("That did not reach jigcell. Check the network, or use the terminal.");
    return false;
  }
}
