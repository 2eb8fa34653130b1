// A pane that keeps its size and follows the end of its content, so that nothing around it moves as that grows.

import { h } from "./dom.js";

const AT_THE_END_PX = 8;

/** It stops following when its reader scrolls up or opens something, and goes on when they come back to the end. */
export function followingPane(label, content, overlay, ...footer) {
  let last = { top: 0, height: 0 };
  const setFollowing = (isFollowing) => (toEnd.hidden = isFollowing);
  const follow = () => {
    if (toEnd.hidden) pane.scrollTop = pane.scrollHeight;
    last = { top: pane.scrollTop, height: pane.scrollHeight };
  };
  const onscroll = () => {
    if (pane.scrollHeight - pane.scrollTop - pane.clientHeight < AT_THE_END_PX) setFollowing(true);
    else if (pane.scrollTop < last.top && pane.scrollHeight >= last.height) setFollowing(false); // Content that shrinks moves it too.
    last = { top: pane.scrollTop, height: pane.scrollHeight };
  };
  const onclick = ({ target }) => target.closest("summary, .earlier") && setFollowing(false);
  const goToEnd = () => {
    if (document.activeElement === toEnd) pane.focus();
    setFollowing(true);
    follow();
  };
  const pane = h("div.pane", { tabindex: 0, role: "region", "aria-label": label, onscroll, onclick }, content);
  const toEnd = h("button.to-end", { type: "button", hidden: true, onclick: goToEnd }, "↓ Follow the latest");
  const sizes = new ResizeObserver(follow);
  sizes.observe(content);
  sizes.observe(pane);
  return h("div.card.live", { onsubmit: goToEnd }, h("div.window", pane, h("div.row.end.overlay", overlay, toEnd)), footer);
}
