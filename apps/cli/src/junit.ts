import type { CaseResult, TestOutput } from '@gearbox/sdk';
import { XMLBuilder } from 'fast-xml-parser';
import { faultsOf, textOf } from './test-report';

/** XML 1.0 has no way to write these, not even escaped. */
const writable = (text: string): string => text.toWellFormed().replace(/(?![\t\n\r])[\p{Cc}\ufffe\uffff]/gu, '\ufffd');

/** The app or a check broke, which is not the same as a wrong answer. */
const isError = ({ error, checks }: CaseResult): boolean =>
  error !== undefined || checks.some((check) => check.error !== undefined);

function testcaseOf(classname: string, result: CaseResult): object {
  const faults = faultsOf(result).map(writable);
  const fault = { '@message': faults[0], '#text': faults.join('\n') };
  return {
    '@classname': classname,
    '@name': writable(result.id),
    '@time': result.latency_ms / 1000,
    ...(!result.passed && {
      [isError(result) ? 'error' : 'failure']: fault,
      'system-out': writable(textOf(result.output)),
    }),
  };
}

/** A set that gave no result. */
export interface FailedSet {
  test_set: string;
  error: Error;
}

function failedSuiteOf(app: string, { test_set, error }: FailedSet): object {
  const message = writable(error.message);
  const testcase = {
    '@classname': `${app}.${test_set}`,
    '@name': test_set,
    error: { '@message': message, '#text': message },
  };
  return { '@name': test_set, '@tests': 1, '@failures': 0, '@errors': 1, testcase };
}

/** A suite for each test set. */
export function junitOf(app: string, results: TestOutput[], failed: FailedSet[]): string {
  const finished = results.map(({ test_set, total, passed, cases }) => {
    const errors = cases.filter(isError).length;
    return {
      '@name': test_set,
      '@tests': total,
      '@failures': total - passed - errors,
      '@errors': errors,
      testcase: cases.map((result) => testcaseOf(`${app}.${test_set}`, result)),
    };
  });
  const testsuite = [...finished, ...failed.map((set) => failedSuiteOf(app, set))];
  const options = { ignoreAttributes: false, attributeNamePrefix: '@', suppressBooleanAttributes: false, format: true };
  const document = { '?xml': { '@version': '1.0', '@encoding': 'UTF-8' }, testsuites: { '@name': app, testsuite } };
  return new XMLBuilder(options).build(document);
}
