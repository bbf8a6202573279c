// Shows an element's `data-tip` beside the pointer.
const tip = document.getElementById("tip");

function follow(event) {
  const text = event.target.closest("[data-tip]")?.dataset.tip;
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  const left = Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 8);
  const top = Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 8);
  tip.style.translate = `${left}px ${top}px`;
}

addEventListener("pointermove", follow);
addEventListener("pointerdown", follow);
