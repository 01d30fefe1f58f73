for (const figure of document.querySelectorAll('figure')) {
  figure.append(
      'No chart: this copy of Faultline was built without Chart.js. The installing page says how to add it.');
}
