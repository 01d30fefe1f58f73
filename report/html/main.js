const DRAWERS = {
  bars: drawBars,
  work: drawWork,
  steps: drawSteps,
  progress: drawProgress,
  heat: drawHeat,
  latency: drawLatency,
  strength: drawStrength,
  goodput: drawGoodput,
  losses: drawLosses
};

for (const figure of document.querySelectorAll('figure')) {
  DRAWERS[figure.dataset.kind](figure, JSON.parse(figure.querySelector('script').textContent));
}
