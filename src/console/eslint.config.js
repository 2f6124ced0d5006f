import js from '@eslint/js';
import globals from 'globals';

const MARKUP_SINKS = ['innerHTML', 'outerHTML', 'insertAdjacentHTML', 'setHTMLUnsafe'];

export default [
	js.configs.recommended,
	{
		languageOptions: { globals: { ...globals.browser, Chart: 'readonly', dagre: 'readonly' } },
		rules: {
			eqeqeq: 'error',
			'no-eval': 'error',
			'no-new-func': 'error',
			'no-restricted-properties': ['error', ...MARKUP_SINKS.map((property) => ({ property }))],
			'no-var': 'error',
			'prefer-const': 'error',
		},
	},
];
