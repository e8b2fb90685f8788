// Steps through one schedule that shows the fault: the first thread's events, then the second's.
for (const finding of document.querySelectorAll("article")) {
  const steps = [...finding.querySelectorAll(".step")];
  if (steps.length === 0) continue;
  const cells = finding.querySelectorAll(".tile i");
  const [back, next] = finding.querySelectorAll("button");
  let position = 0;

  const show = (wanted) => {
    position = Math.min(Math.max(wanted, 0), steps.length - 1);
    const step = steps[position];
    for (const element of finding.querySelectorAll(".current")) element.classList.remove("current");
    steps.forEach((other, index) => other.classList.toggle("later", index > position));
    step.classList.add("current");
    step.parentElement.scrollTop = step.offsetTop - step.parentElement.clientHeight / 2;
    finding.querySelector(`[data-line="${step.dataset.at}"]`)?.classList.add("current");
    cells[step.dataset.cell]?.classList.add("current");
    finding.querySelector("output").textContent = `${position + 1} of ${steps.length}`;
    back.disabled = position === 0;
    next.disabled = position === steps.length - 1;
  };

  for (const button of [back, next]) button.addEventListener("click", () => show(position + Number(button.dataset.move)));
  steps.forEach((step, index) => step.addEventListener("click", () => show(index)));
  finding.tabIndex = -1;
  finding.addEventListener("keydown", (event) => {
    if (event.key === "ArrowLeft") show(position - 1);
    if (event.key === "ArrowRight") show(position + 1);
  });
  for (const list of finding.querySelectorAll("ol")) list.scrollTop = list.scrollHeight;
  finding.querySelector(".controls").hidden = false;
  show(steps.length - 1);
}
