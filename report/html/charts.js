// Draws each figure of a page from the JSON inside it. Text from users reaches only canvases and textContent.

// Okabe and Ito's colours, which people with any common colour blindness can tell apart, and four more.
const COLOURS = [
  '#0072b2', '#d55e00', '#009e73', '#cc79a7', '#e69f00', '#56b4e9', '#333333', '#8c6d31', '#6a3d9a', '#999999',
  '#b2b200', '#17506b'
];
const MARK_COLOURS = {
  fault: '#b3261e',
  detection: '#14713d',
  recovery: '#6a3d9a'
};
const AXIS_WIDTH = 96;

Chart.defaults.animation = false;
Chart.defaults.maintainAspectRatio = false;
Chart.defaults.font.family = 'system-ui, sans-serif';
Chart.defaults.plugins.legend.labels.boxWidth = 12;

function addTo(figure, className) {
  const element = figure.insertBefore(document.createElement('div'), figure.querySelector('figcaption'));
  element.className = className;
  return element;
}

function plot(figure, height, configuration) {
  const box = addTo(figure, 'plot');
  box.style.height = `${height}px`;
  const canvas = box.appendChild(document.createElement('canvas'));
  canvas.setAttribute('role', 'img');
  canvas.setAttribute('aria-label', figure.querySelector('figcaption').textContent);
  return new Chart(canvas, configuration);
}

const axis = (text, more) => ({title: {display: true, text}, ...more});
const shortened = text => text.length > 60 ? text.slice(0, 59) + '\u2026' : text;

// So that charts of one run line up.
const wideAxis = (text, more) => axis(text, {afterFit: scale => scale.width = AXIS_WIDTH, ...more});

function stroke(context, colour, dashes, ...lines) {
  context.save();
  context.strokeStyle = colour;
  context.setLineDash(dashes);
  context.beginPath();
  for (const [x1, y1, x2, y2] of lines) {
    context.moveTo(x1, y1);
    context.lineTo(x2, y2);
  }
  context.stroke();
  context.restore();
}

// A line for each mark. With labels, each kind has a row above the plot, and a mark that lasts is shaded.
function marksPlugin(marks, hasLabels) {
  const kinds = Object.keys(MARK_COLOURS).filter(kind => marks.some(mark => mark.kind === kind));
  return {
    id: 'marks',
    room: 16 * kinds.length + 4,
    afterDraw({ctx, chartArea, scales}) {
      const labelsEnd = {};
      for (const mark of [...marks].sort((a, b) => a.at - b.at)) {
        const [x, until] =
            [mark.at, mark.until].map(time => Math.min(scales.x.getPixelForValue(time), chartArea.right));
        const colour = MARK_COLOURS[mark.kind];
        const top = hasLabels ? 2 + 16 * kinds.indexOf(mark.kind) : chartArea.top;
        if (!hasLabels) stroke(ctx, '#fff', [], [x, top, x, chartArea.bottom]);
        stroke(ctx, colour, [4, 3], [x, top, x, chartArea.bottom]);
        if (!hasLabels) continue;
        ctx.fillStyle = colour + '14';
        ctx.fillRect(x, chartArea.top, until - x, chartArea.height);
        const label = `${mark.kind}: ${mark.label}`;
        ctx.font = `12px ${Chart.defaults.font.family}`;
        const width = ctx.measureText(label).width;
        const left = x + 4 + width > chartArea.right ? x - 4 - width : x + 4;
        if (left < (labelsEnd[mark.kind] ?? 0)) continue;
        labelsEnd[mark.kind] = left + width + 6;
        ctx.fillStyle = colour;
        ctx.textAlign = 'left';
        ctx.textBaseline = 'top';
        ctx.fillText(label, left, top);
      }
    },
  };
}

const intervalsPlugin = {
  id: 'intervals',
  afterDatasetsDraw(chart) {
    chart.data.datasets.forEach((dataset, i) => {
      for (const point of chart.isDatasetVisible(i) ? dataset.data : []) {
        const x = chart.scales.x.getPixelForValue(point.x);
        const [low, high] = [point.low, point.high].map(value => chart.scales.y.getPixelForValue(value));
        stroke(
            chart.ctx, dataset.borderColor, [], [x, low, x, high], [x - 4, low, x + 4, low],
            [x - 4, high, x + 4, high]);
      }
    });
  },
};

// series: [{name, points: [[x, y, low, high]]}], where low and high are optional.
function curves(figure, height, series, scales, {style, plugins = [], layout = {}} = {}) {
  const datasets = series.map(({name, points}, i) => ({
                                label: shortened(name),
                                data: points.map(([x, y, low, high]) => ({x, y, low, high})),
                                borderColor: COLOURS[i % COLOURS.length],
                                backgroundColor: COLOURS[i % COLOURS.length],
                                borderWidth: 1.5,
                                clip: 8,
                                showLine: true,
                                ...style,
                              }));
  const label = ({dataset, raw}) => `${dataset.label}: ${raw.y.toPrecision(4)}` +
      (raw.low === undefined ? ` at ${raw.x.toPrecision(4)} s` :
                               ` (${raw.low.toPrecision(4)} to ${raw.high.toPrecision(4)})`);
  const options = {scales, layout, plugins: {legend: {display: series.length > 1}, tooltip: {callbacks: {label}}}};
  plot(figure, height, {type: 'scatter', data: {datasets}, options, plugins});
}

function drawSteps(figure, {points, marks, end}) {
  const plugin = marksPlugin(marks, true);
  const scales = {x: axis('time, s', {min: 0, max: end}), y: wideAxis('step time, s', {min: 0, grace: '10%'})};
  // No line is drawn across a time in which no step ended.
  const isGap = ({p0, p1}) => p1.parsed.x - p0.parsed.x > 3 * Math.max(p1.parsed.y, end / 250);
  const style = {
    pointRadius: points.length > 200 ? 1 : 2,
    segment: {borderColor: span => isGap(span) ? 'transparent' : undefined}
  };
  curves(
      figure, 210 + plugin.room, [{name: 'step', points}], scales,
      {style, plugins: [plugin], layout: {padding: {top: plugin.room}}});
}

function drawProgress(figure, {points, marks, end}) {
  const plugin = marksPlugin(marks, true);
  const scales = {x: axis('time, s', {min: 0, max: end}), y: wideAxis('steps done', {min: 0})};
  curves(
      figure, 170 + plugin.room, [{name: 'steps', points}], scales,
      {style: {pointRadius: 1, stepped: true}, plugins: [plugin], layout: {padding: {top: plugin.room}}});
}

function drawLatency(figure, {series}) {
  const scales = {
    x: axis('time from the first effect, s', {
      type: 'logarithmic',
      afterBuildTicks: scale => scale.ticks =
          scale.ticks.filter(({value}) => /^[125]e/.test(value.toExponential(0))),
      ticks: {maxRotation: 0, callback: value => +value.toPrecision(1)}
    }),
    y: axis('named exactly, %', {min: 0, max: 100})
  };
  curves(figure, 280, series, scales, {style: {stepped: true, pointRadius: 1.5}});
}

function drawStrength(figure, {x, series}) {
  curves(
      figure, 250, series, {x: axis(x, {grace: '5%'}), y: axis('exact, %', {min: 0, max: 100})},
      {plugins: [intervalsPlugin]});
}

function drawGoodput(figure, {x, places, series}) {
  const ends = series.flatMap(({points}) => points.flatMap(point => point.slice(2)));
  const scales = {
    x: axis(x, {
      min: -0.5,
      max: places.length - 0.5,
      afterBuildTicks: scale => scale.ticks = places.map((_, value) => ({value})),
      ticks: {callback: value => shortened(places[value])},
    }),
    y: axis('goodput, %', {suggestedMin: Math.min(...ends), suggestedMax: Math.max(...ends)}),
  };
  curves(figure, 360, series, scales, {plugins: [intervalsPlugin]});
}

// series: [{name, values}], with a value for each place.
// A bar is {label, value}, and may have an interval from `low` to `high`, and be the `best`.
function drawBars(figure, {title, bars}) {
  const whiskers = {
    id: 'whiskers',
    afterDatasetsDraw({ctx, scales: {x, y}}) {
      bars.forEach(({low, high}, i) => {
        const level = y.getPixelForValue(i);
        if (high > low) stroke(ctx, '#000', [], [x.getPixelForValue(low), level, x.getPixelForValue(high), level]);
      });
    }
  };
  plot(figure, 70 + 28 * bars.length, {
    type: 'bar',
    data: {
      labels: bars.map(bar => shortened(bar.label)),
      datasets: [{data: bars.map(bar => bar.value), backgroundColor: bars.map(bar => COLOURS[bar.best ? 2 : 5])}]
    },
    options: {indexAxis: 'y', plugins: {legend: {display: false}}, scales: {x: axis(title, {beginAtZero: true})}},
    plugins: [whiskers]
  });
}

function drawLosses(figure, {places, series}) {
  const datasets = series.map(({name, values}, i) => ({label: name, data: values, backgroundColor: COLOURS[i]}))
                       .filter(({data}) => data.some(value => value > 0));
  const scales = {
    x: axis('lost, % of the horizon', {stacked: true}),
    y: {stacked: true, ticks: {autoSkip: false}}
  };
  plot(
      figure, 100 + 24 * places.length,
      {type: 'bar', data: {labels: places.map(shortened), datasets}, options: {indexAxis: 'y', scales}});
}
